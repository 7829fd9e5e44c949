// Flux hands the manifests on its standard input to Flux's apply library, as a Kustomization would, and prints what
// became of each object.
//
//	flux [-as USER] [-namespace NAME] [-wait] [-prune]
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	"github.com/fluxcd/cli-utils/pkg/kstatus/polling"
	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/normalize"
	"github.com/fluxcd/pkg/ssa/utils"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

const group = "kustomize.toolkit.fluxcd.io"

var (
	user      = flag.String("as", "", "the user to impersonate")
	namespace = flag.String("namespace", "", "put every object there")
	waits     = flag.Bool("wait", false, "wait until every object is healthy")
	prunes    = flag.Bool("prune", false, "delete the objects, as when they have left the source")
)

func main() {
	flag.Parse()
	if err := reconcile(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func connect() (*ssa.ResourceManager, error) {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		return nil, err
	}
	config.Impersonate.UserName, config.QPS, config.WarningHandler = *user, -1, rest.NoWarnings{}
	cluster, err := client.New(config, client.Options{})
	if err != nil {
		return nil, err
	}
	poller := polling.NewStatusPoller(cluster, cluster.RESTMapper(), polling.Options{})
	return ssa.NewResourceManager(cluster, poller, ssa.Owner{Field: "kustomize-controller", Group: group}), nil
}

func reconcile(ctx context.Context) error {
	manager, err := connect()
	if err != nil {
		return err
	}
	objects, err := utils.ReadObjects(os.Stdin)
	if err != nil {
		return err
	}
	for _, object := range objects {
		if *namespace != "" {
			object.SetNamespace(*namespace)
		}
	}
	if err := normalize.UnstructuredList(objects); err != nil {
		return err
	}
	manager.SetOwnerLabels(objects, "all", "flux-system")

	var changes *ssa.ChangeSet
	if *prunes {
		options := ssa.DefaultDeleteOptions()
		options.Exclusions = map[string]string{group + "/prune": "disabled"}
		changes, err = manager.DeleteAll(ctx, objects, options)
	} else {
		changes, err = manager.ApplyAllStaged(ctx, objects, ssa.DefaultApplyOptions())
	}
	if err != nil {
		return err
	}
	fmt.Println(changes)
	if *waits {
		return manager.WaitForSet(changes.ToObjMetadataSet(), ssa.WaitOptions{Interval: time.Second, Timeout: 2 * time.Minute})
	}
	return nil
}
