#!/bin/bash
# A throw-away one-node Kubernetes that runs real pods, for tests (Debian 12, root, micromamba, openssl).
# Installs nothing on the host and pulls no image.
#   k8s-up.sh up DIR        then:  . DIR/k8s.env   (KUBECONFIG, KUBECTL, TEST_IMAGE, K8S_NETNS)
#                                  ip netns exec $K8S_NETNS $KUBECTL get nodes
#   k8s-up.sh import DIR ROOTFS localhost/NAME:TAG     load a directory as an image
#   k8s-up.sh down DIR
# The API server and the pod IPs exist only inside the network namespace, which has no route out.
# Pods need imagePullPolicy Never or IfNotPresent. No Services, DNS or NetworkPolicy enforcement.
KIND=k8s USAGE="k8s-up.sh up|down DIR, or import DIR ROOTFS NAME"
. "$(dirname "$0")/isolated.sh"

NODE_IP=10.88.0.1
kc() { ip netns exec "$NS" "$PKG/conda/bin/kubectl" --kubeconfig "$S/kubeconfig" --cache-dir "$S/cache" --request-timeout 5s "$@"; }
ctr_() { "$PKG/deb/usr/bin/ctr" -a "$S/containerd.sock" -n k8s.io "$@"; }

import_image() {  # ROOTFS NAME [CMD as JSON]
  local t; t=$(mktemp -d "$S/image.XXXX")
  tar -C "$1" -cf "$t/layer.tar" .
  cat >"$t/config.json" <<E
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "config": {"Env": ["PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"], "Cmd": ${3:-[\"/bin/sh\"]}},
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <"$t/layer.tar" | cut -d' ' -f1)"]}}
E
  echo "[{\"Config\": \"config.json\", \"RepoTags\": [\"$2\"], \"Layers\": [\"layer.tar\"]}]" >"$t/manifest.json"
  tar -C "$t" -c manifest.json config.json layer.tar | ctr_ images import - >/dev/null
  rm -r "$t"
}

configure() {
  mkdir -p "$S"/{log,pki,cni}; chmod 700 "$S"
  (
    cd "$S/pki"; key=(-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 30)
    openssl req -x509 "${key[@]}" -subj /CN=test-ca -addext keyUsage=critical,keyCertSign -keyout ca.key -out ca.crt
    # One leaf certificate serves every component: this is a test cluster.
    openssl req -x509 "${key[@]}" -CA ca.crt -CAkey ca.key -subj /O=system:masters/CN=admin -keyout tls.key -out tls.crt \
      -addext basicConstraints=CA:FALSE -addext extendedKeyUsage=serverAuth,clientAuth \
      -addext "subjectAltName=IP:127.0.0.1,IP:$NODE_IP"
    openssl ecparam -name prime256v1 -genkey -noout -out sa.key
  ) 2>"$S/log/openssl"
  cat >"$S/kubeconfig" <<E
apiVersion: v1
kind: Config
current-context: test
clusters: [{name: test, cluster: {server: "https://$NODE_IP:6443", certificate-authority: $S/pki/ca.crt}}]
users: [{name: admin, user: {client-certificate: $S/pki/tls.crt, client-key: $S/pki/tls.key}}]
contexts: [{name: test, context: {cluster: test, user: admin}}]
E
  cat >"$S/cni/10-bridge.conflist" <<E
{"cniVersion": "1.0.0", "name": "pods", "plugins": [{"type": "bridge", "bridge": "cni0", "isGateway": true,
  "ipam": {"type": "host-local", "dataDir": "$S/ipam", "ranges": [[{"subnet": "10.88.0.0/16", "gateway": "$NODE_IP"}]]}}]}
E
  cat >"$S/containerd.toml" <<E
version = 2
root = "$S/containerd"
state = "/run/containerd"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[grpc]
address = "$S/containerd.sock"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:test"
restrict_oom_score_adj = true  # lowering an OOM score needs CAP_SYS_RESOURCE, and would favour pods over the host
disable_apparmor = true
[plugins."io.containerd.grpc.v1.cri".cni]
bin_dir = "$PKG/deb/usr/lib/cni"
conf_dir = "$S/cni"
E
  cat >"$S/kubelet.yaml" <<E
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix://$S/containerd.sock
address: $NODE_IP
tlsCertFile: $S/pki/tls.crt
tlsPrivateKeyFile: $S/pki/tls.key
authentication: {x509: {clientCAFile: $S/pki/ca.crt}}
cgroupDriver: cgroupfs
failCgroupV1: false
failSwapOn: false
podPidsLimit: 200
protectKernelDefaults: true
oomScoreAdj: 0
maxOpenFiles: $(ulimit -Hn)
makeIPTablesUtilChains: false
resolvConf: ""
podLogsDir: $S/podlogs
volumePluginDir: $S/volume-plugins
imageGCHighThresholdPercent: 100  # a collected image could not be pulled again
evictionHard: {memory.available: 100Mi}
E
}

inside() {
  isolate
  # kubelet wants these host-wide values. It is shown private files; the real settings stay as they are.
  for kv in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    f=$(mktemp -p /run); echo "${kv#*=}" >"$f"; mount --bind "$f" "/proc/sys/${kv%=*}"
  done
  ip link add cni0 address 02:00:0a:58:00:01 type bridge; ip addr add $NODE_IP/16 dev cni0; ip link set cni0 up
  local P=$S/pki
  containerd --config "$S/containerd.toml" >"$S/log/containerd" 2>&1 &
  etcd --data-dir "$S/etcd" --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
    --listen-peer-urls http://127.0.0.1:2380 --initial-advertise-peer-urls http://127.0.0.1:2380 \
    --initial-cluster default=http://127.0.0.1:2380 >"$S/log/etcd" 2>&1 &
  kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address $NODE_IP --advertise-address $NODE_IP \
    --tls-cert-file "$P/tls.crt" --tls-private-key-file "$P/tls.key" --client-ca-file "$P/ca.crt" --cert-dir "$P" \
    --kubelet-client-certificate "$P/tls.crt" --kubelet-client-key "$P/tls.key" --kubelet-certificate-authority "$P/ca.crt" \
    --kubelet-preferred-address-types InternalIP --authorization-mode RBAC --service-cluster-ip-range 10.96.0.0/24 \
    --service-account-key-file "$P/sa.key" --service-account-signing-key-file "$P/sa.key" \
    --service-account-issuer "https://$NODE_IP:6443" >"$S/log/apiserver" 2>&1 &
  wait_for 60 kube-apiserver kubectl --kubeconfig "$S/kubeconfig" get --raw /readyz
  kube-controller-manager --kubeconfig "$S/kubeconfig" --leader-elect=false --secure-port 0 --root-ca-file "$P/ca.crt" \
    --service-account-private-key-file "$P/sa.key" --flex-volume-plugin-dir "$S/volume-plugins" >"$S/log/controller" 2>&1 &
  kube-scheduler --kubeconfig "$S/kubeconfig" --leader-elect=false --secure-port 0 >"$S/log/scheduler" 2>&1 &
  kubelet --config "$S/kubelet.yaml" --kubeconfig "$S/kubeconfig" --root-dir "$S/kubelet" --cert-dir "$P" \
    --node-ip $NODE_IP >"$S/log/kubelet" 2>&1 &
  wait
}

schedulable() { [ "$(kc get node k8s -o 'jsonpath={.status.conditions[?(@.type=="Ready")].status}{.spec.taints}')" = True ]; }

up() {
  preflight
  fetch_debs containerd runc containernetworking-plugins tini iptables busybox-static bash-static
  if [ ! -e "$PKG/conda.done" ]; then
    command -v micromamba >/dev/null || die "needs micromamba"
    micromamba create -q -y -p "$PKG/conda" --override-channels -c conda-forge \
      kubernetes-server=1.34 kubernetes-node=1.34 kubernetes-client=1.34 etcd
    touch "$PKG/conda.done"
  fi
  configure
  launch
  make_rootfs "$S/rootfs"
  wait_for 30 containerd test -S "$S/containerd.sock"
  import_image "$S/rootfs" localhost/pause:test '["/bin/sleep", "2147483647"]'
  import_image "$S/rootfs" localhost/base:test
  wait_for 90 "the node" schedulable
  wait_for 30 "the default service account" kc get serviceaccount/default configmap/kube-root-ca.crt
  echo "export KUBECONFIG=$S/kubeconfig KUBECTL=$PKG/conda/bin/kubectl TEST_IMAGE=localhost/base:test K8S_NETNS=$NS" | tee "$DIR/k8s.env"
}

case $CMD in
  up) up;; down) down;; _inside) inside;;
  import) [ $# = 4 ] || die "usage: $USAGE"; import_image "$3" "$4";;
  *) die "usage: $USAGE";;
esac
