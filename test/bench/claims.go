package main

import (
	"context"
	"fmt"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

const (
	csiDriver = "disk.berth.test"
	// volumeZoneAnnotation tells the check where a pod has to be.
	volumeZoneAnnotation = "bench/volume-zone"
)

func claimName(i int) string { return fmt.Sprint("data-", i) }

func claimZone(i int) string { return zones[i%len(zones)] }

func mountClaim(pod *v1.PodTemplateSpec, i int) {
	metav1.SetMetaDataAnnotation(&pod.ObjectMeta, volumeZoneAnnotation, claimZone(i))
	pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: claimName(i)}}}}
	pod.Spec.Containers[0].VolumeMounts = []v1.VolumeMount{{Name: "data", MountPath: "/data"}}
}

// createClaims gives a namespace n claims, each bound to a volume that only one zone can reach.
func (f *field) createClaims(ctx context.Context, namespace string, n int) error {
	modes, size := []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}, v1.ResourceList{v1.ResourceStorage: resource.MustParse("10Gi")}
	return inParallel(ctx, upTo(n), func(ctx context.Context, i int) error {
		name, claims := namespace+"-"+claimName(i), f.Client.CoreV1().PersistentVolumeClaims(namespace)
		claim, err := claims.Create(ctx, &v1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: claimName(i), Annotations: map[string]string{volume.AnnBindCompleted: "yes"}},
			Spec:       v1.PersistentVolumeClaimSpec{AccessModes: modes, Resources: v1.VolumeResourceRequirements{Requests: size}, VolumeName: name},
		}, metav1.CreateOptions{})
		if err != nil {
			return err
		}
		if _, err := f.Client.CoreV1().PersistentVolumes().Create(ctx, &v1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: v1.PersistentVolumeSpec{
				AccessModes: modes, Capacity: size, ClaimRef: &v1.ObjectReference{Namespace: namespace, Name: claim.Name, UID: claim.UID},
				PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: csiDriver, VolumeHandle: name}},
				NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
					MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelTopologyZone, Operator: v1.NodeSelectorOpIn, Values: []string{claimZone(i)}}},
				}}}},
			},
		}, metav1.CreateOptions{}); err != nil {
			return err
		}
		claim.Status = v1.PersistentVolumeClaimStatus{Phase: v1.ClaimBound, AccessModes: modes, Capacity: size}
		_, err = claims.UpdateStatus(ctx, claim, metav1.UpdateOptions{})
		return err
	})
}
