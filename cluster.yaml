# An autoscaling AWS cluster: a CPU head, and spot GPU workers that scale to zero.
# Run `ray up cluster.yaml` from the root of this checkout. docs/cluster.md walks through it.
# Every command is spelled out, because Ray fills in any that is missing with its own, which
# install a nightly build and open the dashboard to the network.
cluster_name: gnnboost
max_workers: 4
upscaling_speed: 1.0
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-west-2
  cache_stopped_nodes: false
  # No security_group: the one Ray makes admits ssh from outside, and the rest only from its nodes.

auth:
  ssh_user: ubuntu

docker: {}

head_node_type: head
available_node_types:
  head:
    resources: {CPU: 0}  # the head drives and records; it trains nothing
    node_config:
      InstanceType: m6i.xlarge
      # Ray's default image is Ubuntu 18.04, too old for torch. Put here what this prints:
      #   aws ssm get-parameter --region us-west-2 --output text --query Parameter.Value --name \
      #     /aws/service/deeplearning/ami/x86_64/base-oss-nvidia-driver-gpu-ubuntu-22.04/latest/ami-id
      ImageId: &image ami-REPLACE_ME
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}
  gpu:
    min_workers: 0
    max_workers: 4
    resources: {CPU: 4, GPU: 1}
    node_config:
      InstanceType: g5.xlarge
      ImageId: *image
      InstanceMarketOptions: {MarketType: spot}
      BlockDeviceMappings:
        - {DeviceName: /dev/sda1, Ebs: {VolumeSize: 200, VolumeType: gp3, Encrypted: true}}

file_mounts:
  ~/gnnboost: .
cluster_synced_files: []
file_mounts_sync_continuously: false
rsync_exclude: ["**/.git", "**/.git/**", "**/.venv", "**/.venv/**"]
rsync_filter: [.gitignore]

initialization_commands: []

# uv fetches a Python that the image lacks. constraints.txt pins the packages.
setup_commands:
  - test -x ~/env/bin/python || (python3 -m pip install --user uv==0.14.1 && python3 -m uv venv --seed --python 3.14 ~/env)
  - grep -qF 'env/bin:' ~/.bashrc || echo 'export PATH="$HOME/env/bin:$PATH"' >> ~/.bashrc
  - cd ~/gnnboost && ~/env/bin/pip install --constraint constraints.txt --editable '.[cluster,postgres]'
head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - ~/env/bin/ray stop
  - >-
    ulimit -n 65536; RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled://
    ~/env/bin/ray start --head --port=6379 --dashboard-host=127.0.0.1 --disable-usage-stats
    --autoscaling-config=~/ray_bootstrap_config.yaml
worker_start_ray_commands:
  - ~/env/bin/ray stop
  - ulimit -n 65536; ~/env/bin/ray start --address=$RAY_HEAD_IP:6379 --disable-usage-stats
