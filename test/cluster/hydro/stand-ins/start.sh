#!/bin/bash
# Stands in for Hydro's four start scripts, by the name it is given. Like them, it waits for Anna's config for ever.
export PYTHONPATH=/stand-ins

await_config() {
  cd "/hydro/$1" || exit
  until [ -f conf/anna-config.yml ]; do sleep 1; done
  echo "ip: $POD_IP" >>conf/anna-config.yml || exit
}

case ${0##*/}:${ROLE-} in
  start-anna.sh:*) await_config anna && python3.6 -m anna_stand_in "$1" ;;
  start-cache.sh:*) await_config anna-cache && build/target/cache/anna-cache ;;
  start-management.sh:*) cd /hydro/cluster && python3.6 -m management_stand_in ;;
  start-cloudburst.sh:scheduler) cd /hydro/cloudburst && python3.6 -m scheduler_stand_in ;;
  start-cloudburst.sh:executor) cd /hydro/cloudburst && while python3.6 -m executor_stand_in; do :; done && exit 1 ;;
esac
