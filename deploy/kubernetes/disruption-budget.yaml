apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleetward
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: fleetward
