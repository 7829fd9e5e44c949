// Package yapi starts the program that the variable YAPI names, on a database of its own.
//
// The database is embedded, unless YDB_CONNECTION_STRING is set. YAPI_FLAGS may hold more flags, one on each line.
package yapi

import (
	"bytes"
	"crypto/rand"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"
)

const patience = time.Minute

// Database gives the flags that name a new, empty one.
func Database(t testing.TB) []string {
	flags := strings.FieldsFunc(os.Getenv("YAPI_FLAGS"), func(r rune) bool { return r == '\n' })
	if os.Getenv("YDB_CONNECTION_STRING") != "" {
		return append(flags, "--ydb-folder", "yapi-tests/"+rand.Text())
	}
	return append(flags, "--data-dir", t.TempDir()+"/data")
}

// Replica is killed when its test ends.
type Replica struct {
	Address string
	flags   []string
	process *exec.Cmd
	log     bytes.Buffer
}

// Start returns once the replica answers.
func Start(t testing.TB, flags ...string) *Replica {
	replica := &Replica{Address: freeAddress(t), flags: flags}
	t.Cleanup(func() {
		replica.Kill()
		if t.Failed() {
			t.Logf("yapi's log:\n%s", &replica.log)
		}
	})
	replica.Revive(t)
	return replica
}

// Revive starts a killed replica again, at the same address.
func (r *Replica) Revive(t testing.TB) {
	r.process = exec.Command(os.Getenv("YAPI"), append([]string{"serve", "--listen", r.Address}, r.flags...)...)
	r.process.Stderr, r.process.Stdout = &r.log, &r.log
	if err := r.process.Start(); err != nil {
		t.Fatalf("cannot start the program that YAPI names: %v", err)
	}
	for started := time.Now(); !r.isHealthy(); time.Sleep(10 * time.Millisecond) {
		if time.Since(started) > patience {
			t.Fatal("yapi does not answer")
		}
	}
}

// Kill sends SIGKILL, and waits for the process to end.
func (r *Replica) Kill() {
	if r.process.Process != nil {
		_ = r.process.Process.Kill()
		_ = r.process.Wait()
	}
}

func (r *Replica) isHealthy() bool {
	client := http.Client{Timeout: patience, Transport: &http.Transport{DisableKeepAlives: true}}
	response, err := client.Get("http://" + r.Address + "/health")
	return err == nil && response.Body.Close() == nil && response.StatusCode == http.StatusOK
}

func freeAddress(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	return listener.Addr().String()
}
