#ifndef EVIDENCE_PCI_H
#define EVIDENCE_PCI_H

#include <stdint.h>

/* -1 if unknown. */
int16_t pci_numa_node(const char *pci_bus_id);

#endif
