defaults:
  - acoustic204
