#!/bin/sh
# Stands in for the commands with which Hydro's start scripts reach outside the image. It acts by its name.
case ${0##*/} in
  ifconfig)
    # The scripts ask about eth0, which a node's network interface is rarely called.
    echo "        inet $POD_IP  netmask 255.255.255.255"
    ;;
  python3.6)
    # This server resizes the cluster with kops, which needs AWS keys.
    case ${1-} in */k8s_server.py) exit 0 ;; esac
    # Users' functions get the image's real commands back.
    PATH=$IMAGE_PATH
    exec python3.6 "$@"
    ;;
  *)
    # curl, git and make: no metadata lookup, no code from GitHub, no rebuild.
    ;;
esac
