# A patch that serves TLS and checks the other roles' certificates.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: every-role
spec:
  template:
    spec:
      containers:
        - name: reins
          env:
            - {name: REINS_TLS_CERT, value: /etc/reins/tls/tls.crt}
            - {name: REINS_TLS_KEY, value: /etc/reins/tls/tls.key}
            - {name: REINS_TLS_CA, value: /etc/reins/tls/ca.crt}
          startupProbe:
            httpGet: {scheme: HTTPS}
          livenessProbe:
            httpGet: {scheme: HTTPS}
          readinessProbe:
            httpGet: {scheme: HTTPS}
          volumeMounts:
            - {name: tls, mountPath: /etc/reins/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: reins-tls}
