# bubblewrap, Podman, a docker client, and one small image made without an image registry.
apt_install bubblewrap podman buildah runc mmdebstrap util-linux
command -v docker >/dev/null || apt_install docker.io

# CI machines have hybrid cgroups, which crun refuses, low resource limits and no systemd.
# The host's network is for builds; paribus starts every container with none.
mkdir -p /etc/containers/containers.conf.d
cat >/etc/containers/containers.conf.d/90-paribus-ci.conf <<'CONF'
[containers]
default_ulimits = ["nofile=4096:4096", "nproc=16384:16384"]
netns = "host"

[engine]
runtime = "runc"
cgroup_manager = "cgroupfs"
events_logger = "file"
CONF

if ! podman image exists localhost/paribus-test:1; then
    mmdebstrap --quiet --variant=essential --include=git,python3,python3-pytest \
        --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/man/*' \
        --dpkgopt='path-exclude=/usr/share/locale/*' --dpkgopt=force-unsafe-io \
        --aptopt='Acquire::Check-Valid-Until "false"' --aptopt='Acquire::Check-Date "false"' \
        bookworm - | podman import --quiet - localhost/paribus-test:1
fi
