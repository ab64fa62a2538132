/* Python's locks and queues name no owner. This guesses it from what the other threads do. */
#ifndef MODEL_BYSTANDERS_H
#define MODEL_BYSTANDERS_H

#include "stretches.h"

/* Those of one instant. Zeroed at first. */
struct bystanders {
	struct stretch likeliest; /* has no sample until one is added */
	int likelihood;
	bool is_tied, some_listen;
};

void bystanders_add(struct bystanders *all, const struct stretch *victim,
		    const struct stretch *other);

/* Sets what the victim's stretch says of the others, and its holder if one stands out. */
void bystanders_judge(const struct bystanders *all, struct stretch *victim);

#endif
