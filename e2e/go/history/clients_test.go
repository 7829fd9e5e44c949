package history

import (
	"context"
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
)

const (
	prefix = "/keys/"
	// Each write puts its ID here too, so that the log names the author of a deletion.
	signature = prefix + "signature"
)

func connect(t *testing.T, address string) *clientv3.Client {
	pause := backoff.Config{BaseDelay: 20 * time.Millisecond, Multiplier: 1, MaxDelay: 20 * time.Millisecond}
	eagerly := grpc.WithConnectParams(grpc.ConnectParams{Backoff: pause, MinConnectTimeout: 10 * time.Second})
	client, err := clientv3.New(clientv3.Config{
		Endpoints: []string{address}, Logger: zap.NewNop(), DialOptions: []grpc.DialOption{eagerly},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	return client
}

// A write that got no answer has no Output.
type record struct {
	sync.Mutex
	started    time.Time
	operations []porcupine.Operation
}

func (r *record) add(input, output any, called time.Time) {
	operation := porcupine.Operation{
		Input: input, Output: output, Call: int64(called.Sub(r.started)), Return: int64(time.Since(r.started)),
	}
	r.Lock()
	defer r.Unlock()
	r.operations = append(r.operations, operation)
}

func keyOf(name []byte) int {
	return int(name[len(prefix)] - '0')
}

func (r *record) list(client *clientv3.Client) (Contents, error) {
	ctx, cancel := context.WithTimeout(client.Ctx(), 30*time.Second)
	defer cancel()
	called := time.Now()
	answer, err := client.Get(ctx, prefix, clientv3.WithRange(signature))
	if err != nil {
		return Contents{}, err
	}
	contents := Contents{Revision: answer.Header.Revision}
	for _, object := range answer.Kvs {
		contents.Objects[keyOf(object.Key)] = Object{string(object.Value), object.ModRevision}
	}
	r.add(List{}, contents, called)
	return contents, nil
}

func (r *record) write(client *clientv3.Client, write Write) {
	ctx, cancel := context.WithTimeout(client.Ctx(), 30*time.Second)
	defer cancel()
	key := prefix + strconv.Itoa(write.Key)
	change := clientv3.OpPut(key, write.ID)
	if write.Deletes {
		change = clientv3.OpDelete(key)
	}
	isUnchanged, called := clientv3.Compare(clientv3.ModRevision(key), "=", write.Expects), time.Now()
	if answer, err := client.Txn(ctx).If(isUnchanged).Then(change, clientv3.OpPut(signature, write.ID)).Commit(); err == nil {
		r.add(write, Written{answer.Header.Revision, answer.Succeeded}, called)
	} else {
		r.add(write, nil, called)
	}
}

// work reads and then writes, as the API server does, until the context ends.
func (r *record) work(ctx context.Context, client *clientv3.Client, random *mathrand.Rand) {
	for ctx.Err() == nil {
		if contents, err := r.list(client); err == nil {
			key := random.IntN(Keys)
			last := contents.Objects[key].Revision
			r.write(client, Write{rand.Text(), key, last, last > 0 && random.IntN(4) == 0})
		}
	}
}

// watch gives the log up to the revision that arrives on `end`. etcd's client resumes it after each kill.
func (r *record) watch(client *clientv3.Client, end <-chan int64) ([]Delivery, error) {
	var log []Delivery
	var giveUp <-chan time.Time
	answers := client.Watch(client.Ctx(), prefix, clientv3.WithPrefix(), clientv3.WithRev(2), clientv3.WithProgressNotify())
	for reached, last := int64(1), int64(-1); last < 0 || reached < last; {
		select {
		case last = <-end:
			end, giveUp = nil, time.After(time.Minute)
		case <-giveUp:
			return nil, fmt.Errorf("a watch has stopped at revision %d of %d", reached, last)
		case answer, isOpen := <-answers:
			if !isOpen || answer.Err() != nil {
				return nil, fmt.Errorf("a watch has ended: %v", answer.Err())
			} else if answer.IsProgressNotify() && answer.Header.Revision > reached {
				return nil, fmt.Errorf("progress to %d is ahead of the events, at %d", answer.Header.Revision, reached)
			}
			for events := answer.Events; len(events) > 0; events = events[2:] {
				reached++
				if len(events) < 2 || events[0].Kv.ModRevision != reached || events[1].Kv.ModRevision != reached {
					return nil, fmt.Errorf("revision %d is due whole, and a watch has %v", reached, events)
				}
				change, id := events[0], string(events[1].Kv.Value)
				delivery := Delivery{reached, id, keyOf(change.Kv.Key), change.Type == clientv3.EventTypeDelete}
				if !delivery.Deletes && string(change.Kv.Value) != id {
					return nil, fmt.Errorf("revision %d has a value that its author did not write", reached)
				}
				r.add(delivery, nil, time.Now())
				log = append(log, delivery)
			}
		}
	}
	return log, nil
}
