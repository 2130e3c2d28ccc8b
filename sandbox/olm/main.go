// Command olmkit runs the parts of OLM that its own binaries cannot run outside a pod.
//
//	olmkit crds                               print OLM's CRDs as a JSON list
//	olmkit packages KUBECONFIG PORT CERT_DIR  serve PackageManifests on loopback
//	olmkit catalog CONFIG_DIR CACHE_DIR PORT  serve a file-based catalog over gRPC on loopback
//	olmkit unpack BUNDLE_DIR NAMESPACE NAME   fill a ConfigMap from a bundle, as `opm alpha bundle extract -z` does
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"os"
	"strconv"

	"github.com/operator-framework/api/crds"
	packages "github.com/operator-framework/operator-lifecycle-manager/pkg/package-server/server"
	"github.com/operator-framework/operator-registry/pkg/api"
	"github.com/operator-framework/operator-registry/pkg/cache"
	"github.com/operator-framework/operator-registry/pkg/configmap"
	registry "github.com/operator-framework/operator-registry/pkg/server"
	"google.golang.org/grpc"
	health "google.golang.org/grpc/health/grpc_health_v1"
	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
)

const (
	loopback        = "127.0.0.1"
	bundleSizeLimit = 1 << 20 // opm's default
)

func main() {
	if err := run(context.Background(), os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "olmkit:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string) error {
	switch {
	case len(args) == 1 && args[0] == "crds":
		return printCRDs()
	case len(args) == 4 && args[0] == "packages":
		return servePackages(ctx, args[1], args[2], args[3])
	case len(args) == 4 && args[0] == "catalog":
		return serveCatalog(ctx, args[1], args[2], args[3])
	case len(args) == 4 && args[0] == "unpack":
		loader := configmap.NewConfigMapLoader(args[3], args[2], args[1]+"/", true, os.Getenv("KUBECONFIG"))
		return loader.Populate(bundleSizeLimit)
	}
	return errors.New("usage: olmkit crds|packages|catalog|unpack ARGUMENT...; main.go lists the arguments")
}

func printCRDs() error {
	all := []*apiextensions.CustomResourceDefinition{
		crds.CatalogSource(), crds.ClusterServiceVersion(), crds.InstallPlan(), crds.OLMConfig(),
		crds.Operator(), crds.OperatorCondition(), crds.OperatorGroup(), crds.Subscription(),
	}
	for _, crd := range all {
		crd.APIVersion, crd.Kind = apiextensions.SchemeGroupVersion.String(), "CustomResourceDefinition"
	}
	return json.NewEncoder(os.Stdout).Encode(all)
}

func servePackages(ctx context.Context, kubeconfig, port, certDir string) error {
	number, err := strconv.Atoi(port)
	if err != nil {
		return err
	}
	options := packages.NewPackageServerOptions(os.Stdout, os.Stderr)
	options.Kubeconfig = kubeconfig
	options.GlobalNamespace = "olm"
	// Delegated authorization can only be configured from inside a pod.
	options.DisableAuthForTesting = true
	options.SecureServing.BindAddress = net.ParseIP(loopback)
	options.SecureServing.BindPort = number
	options.SecureServing.ServerCert.CertDirectory = certDir
	return options.Run(ctx)
}

func serveCatalog(ctx context.Context, configDir, cacheDir, port string) error {
	store, err := cache.New(cacheDir)
	if err != nil {
		return err
	}
	defer store.Close()
	if err := cache.LoadOrRebuild(ctx, store, os.DirFS(configDir)); err != nil {
		return err
	}
	listener, err := net.Listen("tcp", net.JoinHostPort(loopback, port))
	if err != nil {
		return err
	}
	server := grpc.NewServer()
	api.RegisterRegistryServer(server, registry.NewRegistryServer(store))
	health.RegisterHealthServer(server, registry.NewHealthServer())
	return server.Serve(listener)
}
