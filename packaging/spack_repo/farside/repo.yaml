repo:
  namespace: farside
  api: v2.0
