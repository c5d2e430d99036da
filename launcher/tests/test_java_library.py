"""The Java library, as another Maven project and a reader of its Javadoc see it."""

import re
import shutil
from pathlib import Path

import commands
from manual import Reader, blocks


def run(*command, cwd):
    quick = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    return commands.run(*command, timeout=900, env=quick, cwd=cwd).stdout


def layered_repository(folder):
    """Shares what the user's repository has downloaded, but nothing of Scull's."""
    folder.mkdir()
    for group in (Path.home() / ".m2/repository").glob("*"):
        if group.name != "scull":
            (folder / group.name).symlink_to(group)
    return f"-Dmaven.repo.local={folder}"


def install(root, copy, repository):
    """From a copy of the compiled modules, since other tests are using their jars."""
    for pom in [root / "pom.xml", *root.glob("*/pom.xml")]:
        module = copy / pom.parent.relative_to(root)
        module.mkdir(exist_ok=True)
        shutil.copy(pom, module)
        if (pom.parent / "target/classes").is_dir():
            shutil.copytree(pom.parent / "target/classes", module / "target/classes")
    skips = ("-Dmaven.main.skip", "-Dmaven.test.skip", "-Dprotobuf.skip")
    run(root / "mvnw", "-q", "-B", repository, *skips, "-pl", "job", "-am", "install", cwd=copy)


def test_another_project_runs_the_manuals_examples(scull, paddle_python, root, tmp_path):
    repository = layered_repository(tmp_path / "repository")
    install(root, tmp_path / "scull", repository)
    assert list((tmp_path / "repository/scull/scull-job").glob("*/*.jar"))

    page = (root / "docs/library.md").read_text()
    examples = re.findall(r"```java\n(.*?)```", page, re.S)
    imports = "".join(block for block in examples if block.startswith("import"))
    body = "".join(f"{{\n{block}}}\n" for block in examples if not block.startswith("import"))
    dependency = re.search(r"```xml\n(.*?)```", page, re.S)[1]
    project = tmp_path / "project"
    (project / "src/main/java").mkdir(parents=True)
    (project / "src/main/java/Examples.java").write_text(
        f"{imports}public class Examples {{ public static void main(String[] a) {{\n{body}}} }}"
    )
    pom = (root / "testdata/library/pom.xml").read_text()
    (project / "pom.xml").write_text(pom.replace("<dependencies>", f"<dependencies>{dependency}"))
    # The page's export takes the job and the checkpoint with which serving.md starts.
    Reader(project, paddle_python).type(blocks(root / "docs/serving.md")[0].text)
    printed = run(root / "mvnw", "-q", "-B", repository, "compile", "exec:exec", cwd=project)

    assert "output.w EXACT" in printed
    assert "pass-breaks-job" in printed
    out = project / "out"
    for job in ("sync", "small", "built"):
        scull("check", out / job)
    assert b"make_models.py" in (out / "sync/trainer/main.pb").read_bytes()
    assert b"make_models.py" not in (out / "small/trainer/main.pb").read_bytes()
    assert (out / "serving/ctr.pdmodel").is_file()
    assert "listen_and_serv" in scull("inspect", out / "server.pb").stdout


def test_the_javadoc_passes_doclint_and_shows_no_internals(scull, root, tmp_path):
    run(root / "scripts/javadoc", tmp_path, cwd=root)
    pages = {path.stem for path in (tmp_path / "scull").rglob("*.html")}
    assert {"Scull", "Op", "ProgramBuilder", "RolePass"} <= pages
    assert not {"Transpiler", "Pipeline", "Dataflow", "ModelPasses"} & pages
