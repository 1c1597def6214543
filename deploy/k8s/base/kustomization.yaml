apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reins
resources:
  - namespace.yaml
  - gateway.yaml
  - supervise.yaml
  - audit.yaml
  - runtime.yaml
  - network.yaml
labels:
  - pairs: {app.kubernetes.io/name: reins}
    includeTemplates: true
patches:
  - path: every-role.yaml
    target: {kind: Deployment|StatefulSet}
configMapGenerator:
  - name: reins-config
    files: [reins.yaml]
images:
  - {name: reins, newTag: dev}
  - {name: reins-runtime, newTag: dev}
