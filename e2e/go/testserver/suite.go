package testserver

// This keeps what upstream's tests depend on in go.mod.
import _ "k8s.io/apiserver/pkg/storage/etcd3"
