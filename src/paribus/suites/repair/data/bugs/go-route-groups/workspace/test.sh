#!/usr/bin/env bash
CGO_ENABLED=0 exec go test -v -vet=off -run "${1:-.}" .
