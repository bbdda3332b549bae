# The rest needs a cluster, so ./run starts it.
test('kubernetes-websocket',
  executable('test-websocket', 'test_websocket.c', '../../lib/broker/kubernetes/websocket.c',
    dependencies: [harness, internal_dep]),
  suite: 'kubernetes', timeout: 300)
