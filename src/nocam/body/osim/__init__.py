"""OpenSim's Lai and Rajagopal skeletons: kinematics, and fitting motion to them."""
