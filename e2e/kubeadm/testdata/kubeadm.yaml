apiVersion: kubeadm.k8s.io/v1beta4
kind: InitConfiguration
localAPIEndpoint:
  advertiseAddress: ADDRESS
nodeRegistration:
  criSocket: unix:///run/none.sock
---
apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
kubernetesVersion: v1.34.3
controlPlaneEndpoint: control-plane:6443
controllerManager:
  extraArgs: # a join needs this one, and the others would evict the nodes
    - {name: controllers, value: bootstrapsigner}
    - {name: leader-elect, value: "false"}
etcd:
  local:
    extraArgs: # so that a busy machine holds no election
      - {name: heartbeat-interval, value: "300"}
      - {name: election-timeout, value: "3000"}
