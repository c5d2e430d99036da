import json
import os
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.fixture(scope="session")
def build_models(run_paddle, tmp_path_factory):
    def build(*others):
        folder = tmp_path_factory.mktemp("heter-models")
        run_paddle(HERE / "models.py", folder, *others)
        return folder

    return build


@pytest.fixture(scope="session")
def models(build_models):
    return build_models()


@pytest.fixture(scope="session")
def transpile_all(scull, root, tmp_path_factory):
    """From {name: arguments}, gives {name: (exit code, output, job folder)}, with one JVM."""

    def transpile(commands):
        folder = tmp_path_factory.mktemp("heter-jobs")
        files = [folder / f"{name}.words" for name in commands]
        for file, (name, arguments) in zip(files, commands.items()):
            words = ["transpile", *arguments, "-o", folder / name]
            file.write_text("".join(f"{word}\n" for word in words))
        java = Path(os.environ["JAVA_HOME"], "bin/java") if os.environ.get("JAVA_HOME") else "java"
        jar = root / "cli/target/scull.jar"
        command = [java, "-XX:TieredStopAtLevel=1", "-cp", jar, HERE / "Commands.java", *files]
        subprocess.run(command, check=True, timeout=600)
        said = [Path(f"{file}.out").read_text().split("\n", 1) for file in files]
        return {
            name: (int(code), text, folder / name) for name, (code, text) in zip(commands, said)
        }

    return transpile


@pytest.fixture(scope="session")
def oracle(run_paddle):
    """By job name, how far the split is from its input. Fails on any that is beyond 1e-6."""

    def compare(jobs, *options):
        out = run_paddle(HERE / "oracle.py", *options, *jobs, timeout=900).stdout
        results = [json.loads(line) for line in out.splitlines() if line.startswith('{"job"')]
        print(*results, sep="\n")
        assert len(results) == len(jobs)
        assert [each for each in results if not each.get("gap", 1) <= 1e-6] == []
        assert all(each["largest_gradient"] > 1e-4 for each in results)
        return {each["job"]: each for each in results}

    return compare
