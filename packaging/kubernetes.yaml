# Two nodes of dibs over a PostgreSQL database that `dibs init` has created. docs/install.md has the steps.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: dibs
spec:
  replicas: 2
  selector:
    matchLabels: { app: dibs }
  template:
    metadata:
      labels: { app: dibs }
    spec:
      automountServiceAccountToken: false
      # The Service's name would otherwise fill the environment with DIBS_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: dibs
          image: registry.example.com/dibs:0.1.0
          args: [serve, --json, --token-file=/etc/dibs/token, "--metrics-listen=:9464"]
          env:
            - name: DIBS_DB
              valueFrom:
                secretKeyRef: { name: dibs, key: db }
            # Set this to your ingress's addresses, or all its clients share one rate limit.
            # - { name: DIBS_TRUSTED_PROXY, value: 10.0.0.0/8 }
          ports:
            - { name: http, containerPort: 8080 }
            - { name: metrics, containerPort: 9464 }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
          livenessProbe:
            httpGet: { path: /healthz, port: http }
          # Goes on serving until the Service has stopped sending requests here.
          lifecycle:
            preStop:
              sleep: { seconds: 5 }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: token, mountPath: /etc/dibs, readOnly: true }
      volumes:
        - name: token
          secret:
            secretName: dibs
            items: [{ key: token, path: token }]
---
apiVersion: v1
kind: Service
metadata:
  name: dibs
spec:
  selector: { app: dibs }
  ports:
    - { name: http, port: 80, targetPort: http }
