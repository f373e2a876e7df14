#!/usr/bin/env bash
exec python3 -m unittest -v "$@"
