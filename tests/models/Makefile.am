TESTS += tests/models/models.test
EXTRA_DIST += \
	tests/models/agreement.pml \
	tests/models/futex_event.pml \
	tests/models/lock.pml \
	tests/models/node_area.pml \
	tests/models/node_ring.pml \
	tests/models/node_ring_room.pml \
	tests/models/memory.inc \
	tests/models/message_ring.pml \
	tests/models/models.test \
	tests/models/queue.pml \
	tests/models/rcu.inc \
	tests/models/segment.pml \
	tests/models/write_ring.pml
