# For a managed PostgreSQL and Redis, with mutual TLS between the roles. Name your images in an overlay on this one.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: reins
resources:
  - ../base
  - network.yaml
patches:
  - path: tls.yaml
    target: {kind: Deployment|StatefulSet}
  # The gateway's users have tokens and no certificates.
  - target: {labelSelector: "app.kubernetes.io/component in (runtime, supervise, audit)"}
    patch: |
      - op: add
        path: /spec/template/spec/containers/0/env/-
        value: {name: REINS_TLS_CLIENT_CA, value: /etc/reins/tls/ca.crt}
