# The media servers, which hold the calls. docs/guides/scaling.md has the steps.
apiVersion: apps/v1
kind: Deployment
metadata: { name: voxline }
spec:
  selector:
    matchLabels: { app: voxline }
  strategy:
    # A new pod needs a node of its own, since the old one holds the UDP ports while it drains.
    rollingUpdate: { maxSurge: 25%, maxUnavailable: 0 }
  template:
    metadata:
      labels: { app: voxline }
    spec:
      terminationGracePeriodSeconds: 650 # The preStop pause, the drain, and 35 s to end calls.
      automountServiceAccountToken: false
      enableServiceLinks: false # Service links would set VOXLINE_PORT to the Service's URL.
      securityContext: { runAsNonRoot: true, fsGroup: 10001 }
      containers:
        - name: voxline
          image: voxline:0.1.0
          envFrom:
            - secretRef: { name: voxline } # VOXLINE_API_KEY, and any other VOXLINE_<FLAG>.
          env:
            - name: POD_IP
              valueFrom: { fieldRef: { fieldPath: status.podIP } }
            - name: VOXLINE_PUBLIC_ADDRESS
              valueFrom: { fieldRef: { fieldPath: status.hostIP } }
            - { name: VOXLINE_MEDIA_ADDRESS, value: $(POD_IP) }
            - { name: VOXLINE_REPLICA_URL, value: "http://$(POD_IP):8080" }
            - { name: VOXLINE_WORKERS, value: "2" }
            - { name: VOXLINE_UDP_PORT, value: "7882" }
            - { name: VOXLINE_MAX_CALLS, value: "20" } # For each worker.
            - { name: VOXLINE_DRAIN_SECONDS, value: "600" }
            - { name: VOXLINE_VOICE, value: "ray:http://inference-serve-svc:8000/voice" }
            - { name: VOXLINE_STT_URL, value: "ray:http://inference-serve-svc:8000/stt" }
          ports:
            - { name: http, containerPort: 8080 }
            # Each worker has one UDP port. A call's media goes straight to its node.
            - { name: media-0, protocol: UDP, containerPort: 7882, hostPort: 7882 }
            - { name: media-1, protocol: UDP, containerPort: 7883, hostPort: 7883 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # New calls are refused from SIGTERM on, so the pod first leaves the Service.
            preStop: { sleep: { seconds: 5 } }
          resources:
            requests: { cpu: "2", memory: 3Gi }
            limits: { memory: 4Gi } # Set no CPU limit: a throttled server sends frames late.
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: models, mountPath: /home/voxline/.cache }
      volumes:
        - { name: models, emptyDir: {} }
---
# Put your Ingress or Gateway, with TLS, in front of this Service.
apiVersion: v1
kind: Service
metadata: { name: voxline }
spec:
  selector: { app: voxline }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: { name: voxline }
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: voxline }
  minReplicas: 2
  maxReplicas: 500
  metrics:
    - type: Pods
      pods:
        metric: { name: voxline_calls }
        # This is below a pod's limit of 40, to leave room while a new node starts.
        # It is extrapolated from one machine: see Sizing in docs/guides/scaling.md.
        target: { type: AverageValue, averageValue: "28" }
    - type: Pods
      pods:
        # Also scale out when pods are overloaded with fewer calls than that.
        metric: { name: voxline_overloaded }
        target: { type: AverageValue, averageValue: 100m }
  behavior:
    scaleDown:
      stabilizationWindowSeconds: 600
      policies:
        - { type: Percent, value: 10, periodSeconds: 600 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: voxline }
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app: voxline }
