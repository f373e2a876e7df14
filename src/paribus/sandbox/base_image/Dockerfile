# One image with every toolchain and vendor CLI, for `--option base_image=`.
# The parent is any Debian 12 image; docs/sandboxes.md shows how to make one without a registry.
ARG PARENT=debian:bookworm-slim
FROM ${PARENT} AS toolchains

ENV LANG=C.UTF-8 JAVA_TOOL_OPTIONS=-Dfile.encoding=UTF-8
# The JDK's install script needs the manual folder that slim images leave out.
RUN mkdir -p /usr/share/man/man1 && apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
        bash build-essential ca-certificates curl git jq openjdk-17-jdk-headless patch pkg-config \
        procps python3-venv ripgrep tzdata \
    && rm -rf /var/lib/apt/lists/*

# Debian 12's Go, Node, Python and Rust are too old for the CLIs and for many tasks.
COPY install_toolchains.py /tmp/
RUN python3 -m venv /tmp/installer && /tmp/installer/bin/pip install --no-cache-dir py-rattler \
    && /tmp/installer/bin/python /tmp/install_toolchains.py /opt/toolchains \
        "go-nocgo 1.24.*" "nodejs 22.*" "python 3.12.*" "rust >=1.82" pip pytest uv \
    && for name in cargo go gofmt node npm npx pip pip3 pytest python python3 rustc uv; do \
        ln -s /opt/toolchains/bin/$name /usr/local/bin/$name; done \
    && rm -rf /tmp/* /root/.cache
# Last, so that what pip and npm install is found, and Debian's other programs are not shadowed.
ENV PATH=${PATH}:/opt/toolchains/bin CC=gcc CXX=g++ CGO_ENABLED=1 GOTOOLCHAIN=local

FROM toolchains
RUN npm install --global --prefix /usr/local \
        @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3 @google/gemini-cli@0.72.0 \
        opencode-ai@1.19.5 @moonshot-ai/kimi-code@2.1.0 \
    && rm -rf /root/.npm
RUN for package in mistral-vibe==3.0.2 aider-chat==0.86.2 mini-swe-agent==2.4.6; do \
        UV_TOOL_DIR=/opt/agents UV_TOOL_BIN_DIR=/usr/local/bin \
        uv tool install --no-cache --python /opt/toolchains/bin/python $package || exit; done
