"""mLSTM and sgLSTM, mRNN and NIC."""
