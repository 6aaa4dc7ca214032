#!/usr/bin/env bash
# Runs a real `ray up`, `ray submit` and `ray down` of examples/own-machines.yaml, with a head and a
# worker that are each an sshd in namespaces of their own. Needs root, sshd and rsync. Ray ends
# processes by name, so this runs only in a network and process namespace of its own:
#     unshare --net --pid --fork --mount-proc tests/ray_up.sh
set -euo pipefail
cd "$(dirname "$0")/.."
if [ "$(ip -o link | wc -l)" != 1 ] || [ $$ -gt 100 ]; then
  echo "Run this in its own network and process namespace; see the top of the file." >&2
  exit 2
fi

environment=$(realpath "${VENV:-.venv}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch/laptop" /run/sshd
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "$scratch/$key"; done
ip link set lo up
ip link add lan up type bridge
ip address add 192.0.2.1/24 dev lan

# There is no network to install from, so a machine borrows this checkout's environment, and imports
# the copy of gnnboost that Ray sends it. With no route outward, Ray takes its host name for its address.
start_machine() {
  local name=$1 address=$2 home=$scratch/$1
  mkdir "$home"
  ln -s "$environment" "$home/env"
  echo '. ~/.bashrc' >"$home/.profile"
  # ssh looks up ~ in /etc/passwd, not in $HOME.
  sed "s|^root:.*|root:x:0:0::$home:/bin/bash|" /etc/passwd >"$home/passwd"
  unshare --net --pid --uts --fork --mount-proc --kill-child bash -c '
    until ip link set eth0 up 2>/dev/null; do sleep 0.1; done
    ip link set lo up && ip address add "$0/24" dev eth0 && hostname "$0" &&
      mount --bind "$1" /etc/passwd && exec "${@:2}"' "$address" "$home/passwd" \
    /usr/sbin/sshd -D -f /dev/null -h "$scratch/host" -o PidFile=none -o StrictModes=no \
    -o AuthorizedKeysFile="$scratch/user.pub" -o PermitRootLogin=prohibit-password \
    -o "SetEnv RAY_TMPDIR=$home PYTHONPATH=$home" &
  while [ "/proc/$!/ns/net" -ef /proc/$$/ns/net ]; do sleep 0.1; done
  ip link add "$name" up master lan type veth peer name eth0 netns $!
}
start_machine head 192.0.2.2
start_machine worker 192.0.2.3

# The head offers no CPU, so every trial has to run on the worker.
sed -e 's/HEAD_ADDRESS/192.0.2.2/; s/WORKER_ADDRESS/192.0.2.3/; s/YOUR_USER/root/; /pip install/d' \
  -e "s|~/.ssh/id_ed25519|$scratch/user|; s|--head |--head --num-cpus=0 |" \
  examples/own-machines.yaml >"$scratch/cluster.yaml"
cat >"$scratch/joined.py" <<'EOF'
import time
import ray

ray.init("auto")
deadline = time.time() + 120
while len(ray.nodes()) < 2:
    assert time.time() < deadline, "the worker was not started"
    time.sleep(1)
EOF

export HOME=$scratch/laptop RAY_TMPDIR=$scratch/laptop RAY_USAGE_STATS_ENABLED=0
ray=$environment/bin/ray
"$ray" up "$scratch/cluster.yaml" --yes --no-config-cache --disable-usage-stats
for script in "$scratch/joined.py" examples/submit.py; do
  "$ray" submit "$scratch/cluster.yaml" "$script" --disable-usage-stats
done
"$ray" rsync-down "$scratch/cluster.yaml" "$scratch/head/runs/demo/" "$scratch/laptop/demo/"
"$ray" down "$scratch/cluster.yaml" --yes
rm -r "$scratch/head/runs"
"$environment/bin/gnnboost" analyze "$scratch/laptop/demo"
echo "ray up, a search on its worker, and the analysis on the laptop all passed"
