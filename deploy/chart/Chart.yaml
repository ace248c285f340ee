apiVersion: v2
name: paddock
description: A browser farm for runs that must not go wrong twice
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.30.0-0"
