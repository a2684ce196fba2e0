"""Apache Hadoop's own jars, which Maven resolves on first use, and Java programs built on them."""

import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

from .packages import install_packages
from .sandbox import BUILD, ROOT

PROJECT = ROOT / "tests/interop/hadoop"
_QUICK_START = "-XX:TieredStopAtLevel=1"


def hadoop_classpath(*sources: Path, servers: bool = False) -> str:
    """Hadoop's clients, with YARN's daemons if `servers`, and the classes of these Java sources.

    $HADOOP_VERSION chooses another release than that of pom.xml.
    """
    install_packages("maven", "default-jdk-headless")
    options = ["-Pservers"] if servers else []
    if version := os.environ.get("HADOOP_VERSION"):
        options.append(f"-Dhadoop.version={version}")
    inputs = [*options, *(path.read_text() for path in [PROJECT / "pom.xml", *sources])]
    directory = BUILD / "hadoop" / hashlib.sha256(repr(inputs).encode()).hexdigest()[:16]
    directory.mkdir(parents=True, exist_ok=True)

    jars, done = directory / "jars", directory / "done"
    with (PROJECT / "pom.xml").open() as turn:
        fcntl.flock(turn, fcntl.LOCK_EX)
        if not done.exists():
            maven = ["mvn", "--batch-mode", "--quiet", "--file", str(PROJECT), *options]
            goal = ["dependency:build-classpath", f"-Dmdep.outputFile={jars}"]
            quick = {"MAVEN_OPTS": f"{_QUICK_START} {os.environ.get('MAVEN_OPTS', '')}"}
            subprocess.run([*maven, *goal], check=True, env=os.environ | quick)
            if sources:
                javac = ["javac", f"-J{_QUICK_START}", "-proc:none", "-cp", jars.read_text()]
                subprocess.run([*javac, "-d", str(directory), *map(str, sources)], check=True)
            done.touch()
    return f"{directory}:{jars.read_text()}"
