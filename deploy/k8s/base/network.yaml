# Nothing comes in or goes out but DNS and what another policy allows. Overlays open the way to the stores.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: closed
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
  egress:
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
---
# Label the namespaces of your ingress controller and of other clients.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: gateway}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {reins-client: "true"}
      ports: [{port: 7420}, {port: 7421}]
---
# Metrics need no token, and name tenants.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-metrics
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [gateway, supervise, audit, runtime]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - namespaceSelector:
            matchLabels: {reins-metrics: "true"}
      ports: [{port: 9464}]
---
# The gateway calls the three services.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-gateway
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: gateway}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [supervise, audit, runtime]}
      ports: [{port: 7421}]
---
# They take its calls.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-services
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [supervise, audit, runtime]}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: gateway}
      ports: [{port: 7421}]
---
# Supervise and audit call the runtime, and its replicas pass sandbox calls to each other.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: to-runtime
spec:
  podSelector:
    matchExpressions:
      - {key: app.kubernetes.io/component, operator: In, values: [supervise, audit, runtime]}
  policyTypes: [Egress]
  egress:
    - to:
        - podSelector:
            matchLabels: {app.kubernetes.io/component: runtime}
      ports: [{port: 7421}]
---
# It takes their calls.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: into-runtime
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: runtime}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchExpressions:
              - {key: app.kubernetes.io/component, operator: In, values: [supervise, audit, runtime]}
      ports: [{port: 7421}]
---
# Models, and the hosts that plans allow: the public internet only.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: from-runtime
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/component: runtime}
  policyTypes: [Egress]
  egress:
    - to:
        - ipBlock:
            cidr: 0.0.0.0/0
            except: [10.0.0.0/8, 100.64.0.0/10, 169.254.0.0/16, 172.16.0.0/12, 192.168.0.0/16]
        - ipBlock: {cidr: "2000::/3"}
      ports: [{port: 80}, {port: 443}]
