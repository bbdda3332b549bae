/* A sandbox's UDP, none of which is passed on. Each call takes one packet; false if none waits. */
#pragma once

#include "launcher/network/gate.h"

/* Answers a look-up from the rules alone. No resolver hears of it. */
bool datagram_answer(struct gate *gate, int dns);

/* Reports a packet that a tap caught. */
bool datagram_catch(struct gate *gate, int tap);

/* Reports an attempt to send one. */
void datagram_report(const struct gate *gate, const struct endpoint *endpoint);
