#!/bin/bash
# What hack/test-nodes, hack/demo-nodes and hack/drill share. They run from the repository's root.

CONTROLLER_IMAGE=localhost/jobset-rs:dev
# busybox, with the agent beside it.
WORKER_IMAGE=localhost/jobset-worker:dev
BUSYBOX=/bin/busybox

# Exit code 77 tells the caller that the machine is at fault, not the code.
cannot_run() {
    echo "Real nodes cannot run here: $*. See docs/development.md#real-nodes for the route through kind." >&2
    exit 77
}

# Installs the missing ones of these Debian packages, without starting their services.
need_packages() {
    local package missing=() policy=/usr/sbin/policy-rc.d
    command -v dpkg-query >/dev/null || cannot_run "it takes Debian or Ubuntu, for the packages $*"
    for package; do
        # Docker's own package provides these two, and apt would remove it to make room.
        if [[ $package == containerd || $package == runc ]] && command -v "$package" >/dev/null; then
            continue
        fi
        [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] || missing+=("$package")
    done
    ((${#missing[@]})) || return 0
    ((EUID == 0)) || cannot_run "the packages ${missing[*]} are missing"
    echo "Installing ${missing[*]}"
    (
        if [[ ! -e $policy ]]; then
            trap 'rm -f "$policy"' EXIT
            printf '#!/bin/sh\nexit 101\n' >"$policy"
            chmod +x "$policy"
        fi
        apt-get update -qq &&
            DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-remove --no-install-recommends "${missing[@]}"
    ) >/dev/null || cannot_run "apt could not install ${missing[*]}"
}

# On a cluster of the user's, any distribution will do that has jq and a static busybox.
need_image_tools() {
    command -v jq >/dev/null && BUSYBOX=$(command -v busybox) && [[ $(ldd "$BUSYBOX" 2>&1) != *'=>'* ]] && return
    BUSYBOX=/bin/busybox
    need_packages busybox-static jq
}

need_sealed_cluster() {
    [[ $(uname -s) == Linux ]] || cannot_run "it takes Linux"
    ((EUID == 0)) || cannot_run "it takes root"
    [[ -d /sys/fs/cgroup/memory ]] || cannot_run "it takes cgroup v1"
    [[ -w /sys/fs/cgroup/memory ]] || cannot_run "the cgroups are read-only, as in an unprivileged container"
    unshare --net --mount --pid --fork true 2>/dev/null || cannot_run "new namespaces are not allowed"
    need_packages busybox-static containerd containernetworking-plugins iproute2 jq nftables openssl runc
}

# Writes DIR/controller.tar, and lays out the workers' files in DIR/worker.
build_images() {
    local dir=$1 binaries=${JOBSET_BINARIES:-$1/bin} applet
    [[ -n ${JOBSET_BINARIES:-} ]] || hack/lib/static-build "$binaries" debug
    JOBSET_BINARIES=$binaries hack/image "$CONTROLLER_IMAGE" "$dir/controller.tar" >/dev/null
    install -D "$BUSYBOX" "$dir/worker/bin/busybox"
    install "$binaries/in-place-restart-agent" "$dir/worker"
    install -d -m 1777 "$dir/worker/tmp"
    for applet in $("$BUSYBOX" --list); do
        [[ $applet == busybox ]] || ln -s busybox "$dir/worker/bin/$applet"
    done
}

# start_cluster DIR NAME: NODES nodes, or two, in DIR/cluster, with the controller's image and the workers' as NAME.
start_cluster() {
    hack/lib/oci-archive "$2" "$1/worker" >"$1/worker.tar"
    NODES=${NODES:-2} hack/node-cluster up "$1/cluster"
    hack/node-cluster load "$1/cluster" "$1/controller.tar" >/dev/null
    hack/node-cluster load "$1/cluster" "$1/worker.tar" >/dev/null
    rm -rf "${1:?}"/{bin,worker,*.tar}
}

use_tools() {
    JOBSET_TOOLS=$(hack/tools)
    PATH=$JOBSET_TOOLS:$PATH
    export JOBSET_TOOLS CONTROLLER_IMAGE WORKER_IMAGE
}
