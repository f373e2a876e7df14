#!/usr/bin/env bash
exec cargo test --offline --no-fail-fast --test "${1:-*}"
