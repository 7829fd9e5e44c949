package history

import (
	"cmp"
	"context"
	"math"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"yanetes.io/e2e/yapi"
)

const (
	kills         = 30
	clientsOfEach = 4
)

func TestOneReplicaIsLinearizableUnderKills(t *testing.T)   { underKills(t, 1) }
func TestTwoReplicasAreLinearizableUnderKills(t *testing.T) { underKills(t, 2) }

func underKills(t *testing.T, count int) {
	seed, err := strconv.ParseUint(cmp.Or(os.Getenv("YAPI_SEED"), "1"), 10, 64)
	if err != nil {
		t.Fatalf("YAPI_SEED: %v", err)
	}
	flags := append(yapi.Database(t), "--progress-seconds", "1")
	seen, end, logs := &record{started: time.Now()}, make(chan int64, count), make([][]Delivery, count)
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var replicas []*yapi.Replica
	var clients, watchers sync.WaitGroup
	for number := range count {
		replicas = append(replicas, yapi.Start(t, flags...))
		client := connect(t, replicas[number].Address)
		watchers.Go(func() {
			var err error
			if logs[number], err = seen.watch(client, end); err != nil {
				t.Error(err)
			}
		})
		for worker := range clientsOfEach {
			clients.Go(func() { seen.work(ctx, client, rand.New(rand.NewPCG(seed, uint64(1+number*clientsOfEach+worker)))) })
		}
	}

	random := rand.New(rand.NewPCG(seed, 0))
	for range kills {
		time.Sleep(time.Duration(100+random.IntN(200)) * time.Millisecond)
		victim := replicas[random.IntN(count)]
		victim.Kill()
		victim.Revive(t)
	}
	stop()
	clients.Wait()
	last, err := seen.list(connect(t, replicas[0].Address))
	if err != nil {
		t.Fatal(err)
	}
	for range count {
		end <- last.Revision
	}
	watchers.Wait()

	operations, doubtful, landed := settle(seen.operations, logs[0])
	t.Logf("%d operations and %d revisions; %d of %d unanswered writes landed", len(operations), last.Revision, landed, doubtful)
	if last.Revision < kills || doubtful == 0 {
		t.Error("the kills met too few writes to show anything")
	}
	if verdict := porcupine.CheckOperationsTimeout(Model, operations, 2*time.Minute); verdict != porcupine.Ok {
		t.Errorf("Porcupine's verdict is %s", verdict)
	}
}

// settle takes the outcome of each unanswered write from the log. A log that is wrong then contradicts the other answers.
func settle(operations []porcupine.Operation, log []Delivery) (settled []porcupine.Operation, doubtful, landed int) {
	for _, operation := range operations {
		if write, isWrite := operation.Input.(Write); isWrite && operation.Output == nil {
			doubtful++
			at := slices.IndexFunc(log, func(delivery Delivery) bool { return delivery.ID == write.ID })
			if at < 0 {
				continue
			}
			landed++
			operation.Output, operation.Return = Written{log[at].Revision, true}, math.MaxInt64
		}
		settled = append(settled, operation)
	}
	return settled, doubtful, landed
}
