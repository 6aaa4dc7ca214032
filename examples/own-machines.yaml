# A cluster of your own machines. Each needs ssh access by key, rsync and Python 3.14.
# Fill in the addresses and the user, then from the root of this checkout:
#     ray up examples/own-machines.yaml
# Ray's ports are open between the machines, so keep them on a network that you trust.
cluster_name: gnnboost

provider:
  type: local
  head_ip: HEAD_ADDRESS
  worker_ips: [WORKER_ADDRESS]

auth:
  ssh_user: YOUR_USER
  ssh_private_key: ~/.ssh/id_ed25519

docker: {}
upscaling_speed: 1.0
idle_timeout_minutes: 5

file_mounts:
  ~/gnnboost: .
cluster_synced_files: []
file_mounts_sync_continuously: false
rsync_exclude: ["**/.git", "**/.git/**", "**/.venv", "**/.venv/**"]
rsync_filter: [.gitignore]

initialization_commands: []
setup_commands:
  - test -x ~/env/bin/python || python3.14 -m venv ~/env
  - grep -qF 'env/bin:' ~/.bashrc || echo 'export PATH="$HOME/env/bin:$PATH"' >> ~/.bashrc
  - cd ~/gnnboost && ~/env/bin/pip install --constraint constraints.txt --editable '.[cluster,postgres]'
head_setup_commands: []
worker_setup_commands: []

# Ray's autoscaler v2 counts the head among the workers here, and so would start one too few.
head_start_ray_commands:
  - ~/env/bin/ray stop
  - >-
    ulimit -n "$(ulimit -Hn)"; RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
    RAY_enable_autoscaler_v2=0
    ~/env/bin/ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ~/env/bin/ray stop
  - ulimit -n "$(ulimit -Hn)"; ~/env/bin/ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
