#!/usr/bin/env bash
set -e
classes=$(mktemp -d)
(($#)) || set -- $(basename -s .java -a test/*Test.java)
javac -J-XX:TieredStopAtLevel=1 -J-XX:+UseSerialGC -encoding UTF-8 -d "$classes" src/*.java test/*.java
exec java -XX:TieredStopAtLevel=1 -XX:+UseSerialGC -cp "$classes" Runner "$@"
