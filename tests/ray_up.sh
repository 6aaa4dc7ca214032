#!/usr/bin/env bash
# Runs a real `ray up`, `ray submit` and `ray down` of examples/own-machines.yaml, against an sshd
# on loopback. Needs root, sshd and rsync. Ray ends processes by name, so this runs only in a
# network and process namespace of its own:
#     unshare --net --pid --fork --mount-proc tests/ray_up.sh
set -euo pipefail
cd "$(dirname "$0")/.."
if [ "$(ip -o link | wc -l)" != 1 ] || [ $$ -gt 100 ]; then
  echo "Run this in its own network and process namespace; see the top of the file." >&2
  exit 2
fi
ip link set lo up

environment=$(realpath "${VENV:-.venv}")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
mkdir -p "$scratch"/{laptop,head} /run/sshd
for key in host user; do ssh-keygen -q -t ed25519 -N '' -f "$scratch/$key"; done
/usr/sbin/sshd -f /dev/null -h "$scratch/host" -o ListenAddress=127.0.0.1 -o PidFile=none \
  -o AuthorizedKeysFile="$scratch/user.pub" -o StrictModes=no -o PermitRootLogin=prohibit-password \
  -o "SetEnv HOME=$scratch/head RAY_TMPDIR=$scratch"

# There is no network to install from, so the head borrows this checkout's environment.
ln -s "$environment" "$scratch/head/env"
echo '. ~/.bashrc' >"$scratch/head/.profile"
sed -e 's/HEAD_ADDRESS/127.0.0.1/; s/WORKER_ADDRESS//; s/YOUR_USER/root/; /pip install/d' \
  -e "s|~/.ssh/id_ed25519|$scratch/user|; s|--head |--head --node-ip-address=127.0.0.1 |" \
  examples/own-machines.yaml >"$scratch/cluster.yaml"

export HOME=$scratch/laptop RAY_TMPDIR=$scratch RAY_USAGE_STATS_ENABLED=0
ray=$environment/bin/ray
"$ray" up "$scratch/cluster.yaml" --yes --no-config-cache --disable-usage-stats
"$ray" submit "$scratch/cluster.yaml" examples/submit.py --disable-usage-stats
"$ray" rsync-down "$scratch/cluster.yaml" "$scratch/head/runs/demo/" "$scratch/laptop/demo/"
"$ray" down "$scratch/cluster.yaml" --yes
rm -r "$scratch/head/runs"
"$environment/bin/gnnboost" analyze "$scratch/laptop/demo"
echo "ray up, a submitted search, and its analysis on the laptop all passed"
