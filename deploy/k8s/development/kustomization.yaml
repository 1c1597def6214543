# One small replica of each role, with a PostgreSQL and a Redis that nothing backs up, and no TLS.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reins
resources:
  - ../base
  - postgres.yaml
  - redis.yaml
  - network.yaml
replicas:
  - {name: runtime, count: 1}
patches:
  - target: {kind: Deployment|StatefulSet, name: gateway|runtime|supervise|audit}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --plaintext}
  - target: {kind: HorizontalPodAutoscaler}
    patch: |
      - {op: replace, path: /spec/minReplicas, value: 1}
      - {op: replace, path: /spec/maxReplicas, value: 2}
  - target: {kind: StatefulSet, name: runtime}
    patch: |
      - {op: replace, path: /spec/template/spec/containers/0/resources/requests, value: {cpu: 250m, memory: 256Mi}}
