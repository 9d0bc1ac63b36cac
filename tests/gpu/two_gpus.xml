<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE topology SYSTEM "hwloc2.dtd">
<topology version="2.0">
  <object type="Machine" os_index="0" cpuset="0x3" complete_cpuset="0x3" allowed_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1" allowed_nodeset="0x1">
    <object type="NUMANode" os_index="0" cpuset="0x3" complete_cpuset="0x3" nodeset="0x1" complete_nodeset="0x1"/>
    <object type="Package" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1">
      <object type="PU" os_index="0" cpuset="0x1" complete_cpuset="0x1" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[1b-1b]">
        <object type="PCIDev" pci_busid="0000:1b:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
        <object type="OSDev" name="same_bridge" osdev_type="3"/>
      </object>
      <object type="OSDev" name="same_package" osdev_type="3"/>
    </object>
    <object type="Package" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1">
      <object type="PU" os_index="1" cpuset="0x2" complete_cpuset="0x2" nodeset="0x1" complete_nodeset="0x1"/>
      <object type="Bridge" bridge_type="0-1" depth="0" bridge_pci="0000:[3b-3b]">
        <object type="PCIDev" pci_busid="0000:3b:00.0" pci_type="0302 [10de:0000] [0000:0000] 00"/>
      </object>
      <object type="OSDev" name="left" osdev_type="3"/>
      <object type="OSDev" name="right" osdev_type="3"/>
    </object>
  </object>
</topology>
