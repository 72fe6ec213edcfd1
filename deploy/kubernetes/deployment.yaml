apiVersion: apps/v1
kind: Deployment
metadata:
  name: eigenfaced
spec:
  # The autoscaler sets the number of replicas.
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The drain delay, then up to 20 seconds for calls in flight.
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: eigenfaced }
      containers:
        - name: eigenfaced
          image: eigenfaced
          args:
            - serve
            - --key-file=/secrets/master.key
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - --drain-delay=10s
            - --log-format=json
          env:
            - name: EIGENFACED_STORE
              valueFrom:
                secretKeyRef: { name: eigenfaced, key: store }
            - name: PGPASSWORD
              valueFrom:
                secretKeyRef: { name: eigenfaced, key: password }
          ports:
            - { name: grpc, containerPort: 50051 }
          # Loading a large gallery takes a while.
          startupProbe:
            httpGet: { path: /livez, port: grpc, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /readyz, port: grpc, scheme: HTTPS }
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 2
          # It does not depend on the database, since a restart would not mend that.
          livenessProbe:
            httpGet: { path: /livez, port: grpc, scheme: HTTPS }
            timeoutSeconds: 5
          resources:
            requests: { cpu: "1", memory: 3Gi }
            limits: { cpu: "2", memory: 3Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: secrets, mountPath: /secrets, readOnly: true }
            - { name: tls, mountPath: /tls, readOnly: true }
      volumes:
        # Only the admin token and the face detector, both of which are made or fetched again.
        - name: data
          emptyDir: { medium: Memory, sizeLimit: 16Mi }
        - name: secrets
          secret: { secretName: eigenfaced, defaultMode: 288 } # 0440
        - name: tls
          secret: { secretName: eigenfaced-tls, defaultMode: 288 }
