// Package testserver puts yapi under upstream's storage tests.
//
// `cargo xtask conformance` lays this file over its namesake package in a copy of k8s.io/apiserver, so the two
// functions must keep the signatures that those tests call.
package testserver

import (
	"strconv"
	"testing"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/kubernetes"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
	suite "k8s.io/apiserver/pkg/storage/testing"

	"yanetes.io/e2e/yapi"
)

// NewTestConfig gives settings of which only the interval of progress notifications counts.
func NewTestConfig(testing.TB) *embed.Config {
	return &embed.Config{}
}

// RunEtcd runs yapi. Some tests count the client's reads, and expect it to record them.
func RunEtcd(t testing.TB, settings *embed.Config) *kubernetes.Client {
	// As in etcd.
	seconds := 600
	if settings != nil && settings.WatchProgressNotifyInterval > 0 {
		seconds = max(1, int(settings.WatchProgressNotifyInterval.Seconds()))
	}
	replica := yapi.Start(t, append(yapi.Database(t), "--progress-seconds", strconv.Itoa(seconds))...)
	client, err := kubernetes.New(clientv3.Config{Endpoints: []string{"http://" + replica.Address}, Logger: zap.NewNop()})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	lists := suite.NewKubernetesRecorder(client.Kubernetes)
	client.Kubernetes, client.KV = lists, suite.NewKVRecorder(client.KV, lists)
	return client
}
