"""What the cluster is asked for, and what it says when it will not do it. No Pod runs here."""

import json
import signal
import uuid

import pytest
from client import FOLDER, apply, eventually, get, manifest, pods, refusal, started
from cluster import NAMESPACE, kubectl

POLICY = "libsandbox-deny-all"
# More than any node has, so that the Pod stays where it can be looked at.
TOO_MANY = 4000


@pytest.fixture
def fresh():
    """An empty namespace, and the variables with which the administrator uses it."""
    name = f"test-{uuid.uuid4().hex[:8]}"
    kubectl("create", "namespace", name)
    eventually(lambda: get("serviceaccounts", namespace=name)["items"])
    return name, {"KUBECONFIG": FOLDER / "admin", "SBX_KUBE_NAMESPACE": name}


def pod_for(code="", **options):
    with started(code, **{"cpus": TOO_MANY} | options):
        (pod,) = eventually(pods)
    eventually(lambda: not pods())
    return pod


def test_pod_passes_the_restricted_standard_which_is_enforced():
    pod = pod_for()
    spec = pod["spec"]
    assert spec["automountServiceAccountToken"] is False
    assert all("emptyDir" in volume for volume in spec["volumes"])
    for container in spec["initContainers"] + spec["containers"]:
        assert container["securityContext"]["readOnlyRootFilesystem"] is True

    del spec["securityContext"]["seccompProfile"]
    lax = {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "lax"}, "spec": spec}
    refused = kubectl("create", "-n", NAMESPACE, "-f", "-", input=json.dumps(lax), check=False)
    assert 'violates PodSecurity "restricted' in refused.stderr


def test_pod_has_the_limits_and_nothing_of_the_job():
    options = {"memory": "100M", "disk": "1000K", "timeout": 60}
    pod = pod_for("print('hunter2')", env="WORD=hunter2", secret="hunter2-hunter2", **options)
    assert "hunter2" not in json.dumps(pod)
    assert pod["spec"]["containers"][0]["resources"] == {
        "limits": {"cpu": "4k", "memory": str(133 << 20)},
        "requests": {"cpu": "400", "memory": str(133 << 20)},
    }
    assert {one["emptyDir"]["sizeLimit"] for one in pod["spec"]["volumes"][1:]} == {"1Mi"}
    assert 60 < pod["spec"]["activeDeadlineSeconds"] < 1800


@pytest.mark.parametrize(
    ("options", "days"), [({}, 1), ({"timeout": 5, "session": "on"}, 1), ({"timeout": "none"}, 365)]
)
def test_deadline_leaves_room_for_what_may_come(options, days):
    assert pod_for(**options)["spec"]["activeDeadlineSeconds"] // 86400 == days


def test_runtime_names_a_class():
    kind = {"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass"}
    apply(kind | {"metadata": {"name": "gvisor"}, "handler": "runsc"})
    assert pod_for(runtime="gvisor")["spec"]["runtimeClassName"] == "gvisor"


def test_unschedulable_pod_gives_the_reason_and_is_deleted():
    message = refusal({"SBX_KUBE_START_TIMEOUT": "5s"}, cpus=TOO_MANY)
    assert "the Pod cannot be scheduled: Unschedulable: " in message
    assert "no nodes available" in message or "Insufficient cpu" in message
    eventually(lambda: not pods())


def test_waiting_pod_is_deleted_when_its_host_is_killed():
    with started(cpus=TOO_MANY) as sbx:
        eventually(pods)
        sbx.send_signal(signal.SIGKILL)
    eventually(lambda: not pods())


def test_pod_that_someone_deletes_is_reported():
    with started(cpus=TOO_MANY) as sbx:
        kubectl("delete", "pod", "-n", NAMESPACE, eventually(pods)[0]["metadata"]["name"])
        assert "someone else deleted the Pod" in sbx.stderr.read()


def test_quota_gives_its_reason(fresh):
    name, variables = fresh
    kubectl("create", "quota", "small", "-n", name, "--hard=limits.memory=100Mi")
    eventually(lambda: get("quota", "small", namespace=name)["status"])
    assert "exceeded quota: small" in refusal(variables)


def test_missing_policy_is_made_as_the_manifests_have_it(fresh):
    name, variables = fresh
    with started(variables=variables, cpus=TOO_MANY):
        labels = eventually(lambda: pods(name))[0]["metadata"]["labels"]
    made = get("networkpolicy", POLICY, namespace=name)["spec"]
    assert made == {"podSelector": {"matchLabels": labels}, "policyTypes": ["Ingress", "Egress"]}
    assert made == manifest("sandboxes.yaml", "NetworkPolicy", POLICY)["spec"]


def test_no_pod_is_made_without_the_policy():
    policy = manifest("sandboxes.yaml", "NetworkPolicy", POLICY)
    try:
        apply(policy | {"spec": policy["spec"] | {"egress": [{}]}})
        assert f"{POLICY} has been altered" in refusal()
        kubectl("delete", "networkpolicy", "-n", NAMESPACE, POLICY)
        assert "apply the one in deploy/kubernetes/sandboxes.yaml" in refusal()
        assert not pods()
    finally:
        apply(policy)


def test_abandoned_pods_are_swept_and_no_others(fresh):
    name, variables = fresh
    ours = {"app.kubernetes.io/managed-by": "libsandbox"}
    spec = {"schedulerName": "none", "containers": [{"name": "a", "image": "a"}]}
    for pod, labels, status in [
        ("ended", ours, {"phase": "Succeeded"}),
        ("expired", ours, {"phase": "Failed", "reason": "DeadlineExceeded"}),
        ("evicted", ours, {"phase": "Failed", "reason": "Evicted"}),
        ("busy", ours, {"phase": "Running"}),
        ("foreign", {}, {"phase": "Succeeded"}),
    ]:
        metadata = {"name": pod, "labels": labels}
        apply(
            {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}, namespace=name
        )
        change = json.dumps({"status": status})
        kubectl("patch", "pod", "-n", name, pod, "--subresource=status", "-p", change)
    refusal(variables, runtime="absent")
    assert [pod["metadata"]["name"] for pod in pods(name)] == ["busy", "evicted", "foreign"]
