apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: eigenfaced
spec:
  scaleTargetRef: { apiVersion: apps/v1, kind: Deployment, name: eigenfaced }
  minReplicas: 2
  # At nine connections each, more would come too near PostgreSQL's default limit of 100.
  maxReplicas: 8
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: { type: Utilization, averageUtilization: 70 }
  behavior:
    # A training keeps one replica busy for a while, and more replicas do not shorten it.
    scaleUp: { stabilizationWindowSeconds: 120 }
