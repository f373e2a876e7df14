#!/usr/bin/env bash
(($#)) || set -- test/*.test.js
exec node --test --test-reporter=tap "$@"
