crier token --user u1 --channel private-user-u1 --channel presence-lobby
