#!/usr/bin/env bash
# Ranks get one Slingshot VNI. Stand-ins for srun and scontrol follow Slurm's switch/hpe_slingshot.
# shellcheck disable=SC2016,SC2317 # ranks expand the quoted scripts, and the harness calls the tests
# shellcheck source=tests/launcher/harness.sh
. "$(dirname "$0")/harness.sh"

here=${HOSTNAME%%.*}
show='echo $GASPI_RANK ${SLINGSHOT_VNIS-none} ${SLINGSHOT_SVC_IDS-none} ${FI_PROVIDER-any}'

# As in a batch script on the first of three nodes. The job's VNI is 77, and a node's steps have
# its name in their own VNI and service.
set_up() {
    unset GASPI_TRANSPORT FI_PROVIDER SLURM_NETWORK SLURM_STEP_ID "${!SLINGSHOT_@}"
    export SLURM_JOB_NODELIST="$here b.invalid c.invalid" SLURM_TASKS_PER_NODE='1(x3)'
    export SLURMD_NODENAME=$here SWITCH=hpe_slingshot PARAMETERS=vnis=1-99,job_vni=user,single_node_vni
    mkdir bin
    PATH=$PWD/bin:$PATH
    cat >bin/scontrol <<'END'
#!/bin/sh
[ "$2" = hostnames ] && exec printf '%s\n' $SLURM_JOB_NODELIST
[ "$SWITCH" ] || exit 1
printf '%-23s = %s\n' SwitchParameters "$PARAMETERS" SwitchType "switch/$SWITCH"
END
    cat >bin/srun <<'END'
#!/usr/bin/env bash
network=${SLURM_NETWORK-}
while [ "$1" != --nodelist ]; do
    [[ $1 != --network=* ]] || network=${1#*=}
    shift
done
echo "$2 $network" >>steps
[ -z "${SLURM_EXTERNAL_LAUNCHER-}" ] || network=
if [[ $network == *single_node_vni* ]]; then
    export SLINGSHOT_VNIS=vni-$2 SLINGSHOT_SVC_IDS=service-$2
    [[ $network != *job_vni* ]] || SLINGSHOT_VNIS+=${JOB_VNI-,77}
fi
exec "${@:3}"
END
    chmod +x bin/*
}

have_the_jobs_vni() {
    holds out "0 77 service-$here any" "1 77 service-b.invalid any" "2 77 service-c.invalid any"
    holds err
}

test_all_ranks_get_the_jobs_vni() {
    run 0 sh -c "$show"
    have_the_jobs_vni
    GASPI_LAUNCH_FAN_OUT=2 run 0 sh -c "$show"
    have_the_jobs_vni
    SLINGSHOT_VNIS=5,6 SLINGSHOT_SVC_IDS=9 SLURM_STEP_ID=0 run 0 sh -c "$show"
    have_the_jobs_vni
    unset SLURMD_NODENAME
    run 0 sh -c "$show"
    have_the_jobs_vni
}

test_ranks_in_this_hosts_step_join_the_job() {
    run 0 rank wireup records
    holds out '3 records'{,,}
    echo typed | run 0 cat
    holds out typed
}

test_network_options_of_the_user_stay() {
    SLURM_NETWORK='def_tles=0,$(x) y' run 0 true
    holds steps {"$here",b.invalid,c.invalid}' def_tles=0,$(x) y,single_node_vni,job_vni'
}

test_site_without_a_job_vni() {
    for PARAMETERS in '(null)' single_node_vni=all job_vni=all single_node_vni=user,job_vni=none; do
        SLINGSHOT_VNIS=5 run 0 sh -c "$show"
        says 'no common Slingshot VNI, and do without cxi: .*SwitchParameters.*srun --mpi=pmix'
        holds out '0 5 none ^cxi' {1,2}' none none ^cxi'
    done
    grep vni steps && fail "Slurm would refuse these steps"
    FI_PROVIDER=cxi run 0 printenv FI_PROVIDER
    says 'no common Slingshot VNI: '
    holds out cxi cxi cxi
}

test_step_without_the_promised_vni() {
    JOB_VNI='' run 1 -n 2 echo started
    grep -q 'no job VNI.*srun --mpi=pmix' err || fail "no cause and remedy"
    holds out
}

test_this_host_outside_the_allocation() {
    unset SLURMD_NODENAME
    SLURM_JOB_NODELIST='b.invalid c.invalid'
    run 0 printenv SLINGSHOT_VNIS
    holds out 77 77
    printf '%s\n' localhost b.invalid >hosts
    run 0 -m hosts true
    says 'this host is not in the allocation'
}

test_one_host() {
    run 0 -n 1 sh -c "$show"
    holds out '0 none none any'
    PARAMETERS=single_node_vni=user GASPI_TRANSPORT=ofi run 0 -n 1 sh -c "$show"
    holds out "0 vni-$here service-$here any"
    holds err
}

test_jobs_that_need_no_vni() {
    local setting
    for setting in SWITCH=none SWITCH= GASPI_TRANSPORT=tcp SLURM_NETWORK=no_vni; do
        (export "${setting?}" && run 0 sh -c "$show") || exit
        holds out {0,1,2}' none none any'
        holds err
    done
    same "$(cut -d' ' -f1 steps | sort -u | xargs)" 'b.invalid c.invalid'
}

run_tests "$@"
