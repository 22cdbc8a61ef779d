package kubelet

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/netip"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// AnnotationNoLogs on a node keeps the API server from reaching its kubelet.
const AnnotationNoLogs = "sandbox.berth.dev/no-logs"

// logs holds those of the containers that end.
var logs = map[string]string{ExecFormat: "exec /program: exec format error\n", exited: "cannot reach the database\n"}

// serveLogs gives a node the kubelets' address, once it has a pod with a log.
func (k *Kubelets) serveLogs(ctx context.Context, pod *v1.Pod, node *v1.Node) error {
	address, err := netip.ParseAddrPort(k.logs.Listener.Addr().String())
	if err != nil || logs[Failure(pod)] == "" || node.Annotations[AnnotationNoLogs] != "" || node.Status.DaemonEndpoints.KubeletEndpoint.Port == int32(address.Port()) {
		return err
	}
	patch := fmt.Appendf(nil, `{"status": {"addresses": [{"type": "InternalIP", "address": %q}], "daemonEndpoints": {"kubeletEndpoint": {"Port": %d}}}}`, address.Addr(), address.Port())
	_, err = k.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func (k *Kubelets) logHandler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /containerLogs/{namespace}/{pod}/{container}", func(w http.ResponseWriter, r *http.Request) {
		pod, err := k.client.CoreV1().Pods(r.PathValue("namespace")).Get(r.Context(), r.PathValue("pod"), metav1.GetOptions{})
		if err != nil {
			http.NotFound(w, r)
			return
		}
		_, _ = io.WriteString(w, logs[Failure(pod)])
	})
	return mux
}
