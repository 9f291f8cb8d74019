kind: cv
