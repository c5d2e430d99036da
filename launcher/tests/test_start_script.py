"""Runs a copy of ./scull, with stand-ins for java and mvn."""

import os
import shutil
import subprocess
import tarfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

STAND_INS = {
    "java": 'printf "%s\\n" "$@"',
    "mvn": 'echo built | tee -a builds; sleep 0.1; touch cli/target/scull.jar; [ -z "$BROKEN" ]',
}


@pytest.fixture
def project(root, tmp_path):
    project = tmp_path.resolve() / "my project"
    (project / "cli/src/main").mkdir(parents=True)
    (project / "cli/src/main/Main.java").touch()
    shutil.copy(root / "scull", project)
    shutil.copy(root / "mvnw", project)
    (tmp_path / "bin").mkdir()
    for name, body in STAND_INS.items():
        (tmp_path / "bin" / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / "bin" / name).chmod(0o755)
    for name in ("readlink", "dirname", "find", "flock", "mkdir", "rm", "touch", "tee", "sleep"):
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    (tmp_path / "bin/scull").symlink_to("../my project/scull")
    return project


def start(project, *arguments, **env):
    tools = project.parent / "bin"
    return subprocess.run(
        [tools / "scull", *arguments],
        cwd="/",
        env={"PATH": str(tools), **env},
        capture_output=True,
        text=True,
        timeout=60,
    )


def builds(project):
    return len((project / "builds").read_text().split())


def test_passes_arguments_and_keeps_the_build_off_standard_output(project):
    result = start(project, "run", "a b", "*", SCULL_JAVA_OPTS="-Xmx1g -ea")
    assert result.stdout.splitlines() == [
        *("-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1", f"-Dscull.launcher={project}/launcher"),
        *("-XX:InitialRAMPercentage=12", "-XX:NewRatio=1", "-XX:+UseTransparentHugePages"),
        *("-XX:C1MaxInlineSize=10", "-XX:Tier3BackEdgeThreshold=5000", "-XX:CICompilerCount=1"),
        *("-XX:-UsePerfData", "-Xlog:disable", "-Dfile.encoding=UTF-8"),
        *("-Xmx1g", "-ea", "-jar", f"{project}/cli/target/scull.jar", "run", "a b", "*"),
    ]
    assert "built" in result.stderr


def test_builds_once_until_a_source_changes(project):
    with ThreadPoolExecutor(3) as threads:
        assert [result.returncode for result in threads.map(start, [project] * 3)] == [0] * 3
    assert builds(project) == 1
    os.utime(project / "cli/src/main/Main.java")
    start(project)
    assert builds(project) == 2


def test_never_runs_the_jar_of_a_failed_build(project):
    result = start(project, BROKEN="1")
    assert (result.returncode, result.stdout) == (2, "")
    assert start(project).returncode == 0
    assert builds(project) == 2


def test_names_a_missing_java(project):
    (project.parent / "bin/java").unlink()
    result = start(project)
    assert result.returncode == 2
    assert result.stderr.startswith("error[java-missing]")


def test_fetches_maven_where_none_is_installed(project):
    home = project.parent
    with tarfile.open(home / "maven-bin.tar.gz", "w:gz") as archive:
        archive.add(home / "bin/mvn", "maven/bin/mvn")
    (home / "bin/mvn").unlink()
    (project / ".mvn/wrapper").mkdir(parents=True)
    address = (home / "maven-bin.zip").as_uri()
    (project / ".mvn/wrapper/maven-wrapper.properties").write_text(f"distributionUrl={address}\n")
    for name in ("uname", "basename", "tr", "mktemp", "cat", "tar", "gzip", "mv"):
        (home / "bin" / name).symlink_to(shutil.which(name))
    java_home = Path(shutil.which("javac")).resolve().parents[1]
    # The wrapper downloads with the real Java, which then finds the stand-in's jar empty.
    built = start(project, HOME=str(home), JAVA_HOME=str(java_home))
    assert builds(project) == 1, built.stderr
