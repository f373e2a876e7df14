# The toolchains of the builtin:bugs tasks. One that the machine already has is left alone.
apt_install git patch python3 python3-pytest
command -v go >/dev/null || apt_install golang-go
command -v node >/dev/null || apt_install nodejs
command -v javac >/dev/null || apt_install default-jdk-headless
command -v cargo >/dev/null || apt_install cargo
command -v cc >/dev/null || apt_install gcc libc6-dev
