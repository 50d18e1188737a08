apiVersion: v1
kind: Service
metadata:
  name: fleetward
spec:
  type: LoadBalancer
  # Keeps each sender's address, by which guessing is slowed.
  externalTrafficPolicy: Local
  selector:
    app: fleetward
  ports:
    - name: https
      port: 443
      targetPort: https
    - name: mqtts
      port: 8883
      targetPort: mqtts
