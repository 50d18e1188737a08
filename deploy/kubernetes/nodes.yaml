apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetward
spec:
  replicas: 3
  minReadySeconds: 10
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app: fleetward
  template:
    metadata:
      labels:
        app: fleetward
    spec:
      automountServiceAccountToken: false
      # The service's own variables would be read as settings.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: fleetward
      containers:
        - name: fleetward
          image: fleetward
          envFrom:
            - secretRef:
                name: fleetward
          ports:
            - name: https
              containerPort: 8080
            - name: mqtts
              containerPort: 8883
          startupProbe:
            tcpSocket:
              port: https
            periodSeconds: 2
            failureThreshold: 150
          readinessProbe:
            httpGet:
              path: /healthz
              port: https
              scheme: HTTPS
            periodSeconds: 2
            timeoutSeconds: 2
          # Not /healthz: while an engine is down a node waits for it, and a restart would not help.
          livenessProbe:
            tcpSocket:
              port: https
          resources:
            requests:
              cpu: "2"
              memory: 4Gi
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: caches
              mountPath: /data
            - name: scratch
              mountPath: /tmp
      volumes:
        - name: caches
          emptyDir: {}
        - name: scratch
          emptyDir: {}
