# TTS and STT on Ray Serve, for the KubeRay operator. docs/guides/scaling.md has the steps.
apiVersion: ray.io/v1
kind: RayService
metadata: { name: inference }
spec:
  serveConfigV2: |
    http_options: { host: 0.0.0.0, port: 8000 }
    applications:
      - name: voice
        route_prefix: /voice
        import_path: voxline.agent.inference:build
        args: { voice: en_US-ljspeech-medium }
        deployments:
          - name: Speech
            ray_actor_options: { num_cpus: 2 }
            max_replicas_per_node: 1
            autoscaling_config: { min_replicas: 2, max_replicas: 100, target_ongoing_requests: 1 }
      - name: stt
        route_prefix: /stt
        import_path: voxline.agent.inference:build
        args: { stt_model: parakeet, language: en }
        deployments:
          - name: Transcription
            ray_actor_options: { num_cpus: 2 }
            max_replicas_per_node: 1
            autoscaling_config: { min_replicas: 2, max_replicas: 100, target_ongoing_requests: 1 }
  rayClusterConfig:
    enableInTreeAutoscaling: true # Serve adds replicas, and Ray adds the pods that they need.
    headGroupSpec:
      # The operator deploys through the dashboard's API, so the dashboard stays on.
      rayStartParams: { num-cpus: "0" }
      template:
        metadata:
          labels: { app: voxline-inference }
        spec:
          containers:
            - name: ray
              image: voxline-inference:0.1.0
              resources:
                requests: { cpu: "2", memory: 4Gi }
                limits: { cpu: "2", memory: 4Gi }
    workerGroupSpecs:
      - groupName: cpu
        replicas: 2
        minReplicas: 2
        maxReplicas: 100
        rayStartParams: {}
        template:
          metadata:
            labels: { app: voxline-inference }
          spec:
            containers:
              - name: ray
                image: voxline-inference:0.1.0
                env:
                  - { name: VOXLINE_CORES, value: "2" } # Match a replica's num_cpus.
                resources:
                  requests: { cpu: "4", memory: 4Gi }
                  limits: { cpu: "4", memory: 4Gi }
---
# Serve asks for no key, and anyone who reaches Ray's other ports can run code there.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: { name: inference }
spec:
  podSelector:
    matchLabels: { app: voxline-inference }
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels: { app: voxline-inference }
    - from:
        - podSelector:
            matchLabels: { app: voxline }
      ports: [{ port: 8000 }]
    - from:
        - namespaceSelector:
            matchLabels: { kubernetes.io/metadata.name: ray-system }
          podSelector:
            matchLabels: { app.kubernetes.io/component: kuberay-operator }
      ports: [{ port: 8265 }, { port: 8000 }]
