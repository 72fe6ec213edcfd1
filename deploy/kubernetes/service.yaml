# Headless: a virtual address would tie all of a gRPC client's calls to one replica.
apiVersion: v1
kind: Service
metadata:
  name: eigenfaced
spec:
  clusterIP: None
  ports:
    - { name: grpc, port: 50051, targetPort: grpc, appProtocol: https }
